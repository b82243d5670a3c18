"""The typed experiment description: one module for each section of the file."""
