"""These modules give a plan's answers to the questions that package scripts ask through debconf.

`judging` compares answers with the host and changes nothing. `preseeding` stores them before a
transaction, and `reconfiguring` gives them to packages that are installed already. Most runs have
no answers, so the worker imports these three late.
"""
