"""scikit-learn classes. They check their settings, and leave the work to the learners."""
