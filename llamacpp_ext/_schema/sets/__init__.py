"""Sets of strings and of numbers, closed under intersection and complement."""
