"""The learners that let columns interact, and their blend with the curves."""
