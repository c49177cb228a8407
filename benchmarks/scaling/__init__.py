"""CPU time and memory of every public call and command at three sizes, beside the obvious code for the same job.

Each measurement is one run on one thread, in a fork of a process that has made all the imports. It needs Unix.
"""
