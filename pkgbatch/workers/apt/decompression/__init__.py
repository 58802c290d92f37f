"""Copies of archives with their data decompressed, made on idle cores.

About half of dpkg's time on a real server is xz, which it runs for one archive at a time.
"""
