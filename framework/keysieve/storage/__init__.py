"""The cache, the digests of code that key it, and the files that users keep."""
