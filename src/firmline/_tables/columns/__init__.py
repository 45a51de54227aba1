"""How cells of text become numbers, dates, categories and words."""
