"""A fitted model as plain data: a sum of terms. Nothing here fits anything."""
