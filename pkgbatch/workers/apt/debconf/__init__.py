"""Answers to the questions of package scripts.

`answers` is what the worker calls.
`judging` compares answers with the host and changes nothing. `preseeding` stores them before a
transaction, and `reconfiguring` gives them to packages that are installed already.
"""
