"""This package builds the files of a release, which docs/installing.md lists.

It needs dpkg-deb, rpmbuild and a package index for pip. It needs neither root nor containers.
"""
