"""scikit-learn classes. They check input and leave the work to the solvers."""
