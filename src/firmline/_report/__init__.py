"""An assessment in words and pictures."""
