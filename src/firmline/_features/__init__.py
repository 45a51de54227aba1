"""From the columns of a table to a matrix of numbers. Fitted state is plain data."""
