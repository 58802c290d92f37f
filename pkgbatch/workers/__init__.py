"""The workers are programs that run under the system's Python, where the native bindings are.

The client, which is pkgbatch's own process, starts one with `launch.py` and calls the methods of
`apt/worker.py` or `rpm/worker.py`. Both have folders for the same jobs: `database`, `metadata`,
`solving` and `installing`. `protocol/records.py` defines their terms: a want is one item of a plan,
its standing says whether the host meets it, and a key is a package's name, with its architecture if
that is foreign.

Workers use only the standard library, the bindings, `protocol` and `filesystem`. All must run on
Python 3.6. Those that the yum worker imports must run on 2.7, and have type comments.
"""
