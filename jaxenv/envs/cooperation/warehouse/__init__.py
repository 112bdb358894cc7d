"""The robot warehouse: bring requested shelves to a goal, and put them back."""
