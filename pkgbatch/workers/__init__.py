"""Programs that run under the system's Python, where the native bindings are.

They use only the standard library and the bindings, and of pkgbatch only `protocol` and
`filesystem`. All must run on Python 3.6; those that the yum worker imports must run on 2.7,
and have type comments.
"""
