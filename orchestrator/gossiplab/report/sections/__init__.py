"""A report's sections. Each is a function of the comparison, and gives None if it has nothing to say."""
