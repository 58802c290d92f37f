"""The yum 3 worker, on Python 2.7 and `import yum`: the command line skips missing names."""
