"""What an algorithm promises, and the loop that holds it to that."""
