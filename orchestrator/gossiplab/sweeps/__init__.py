"""Many runs from one file, in a folder that the same command continues."""
