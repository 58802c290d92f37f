"""These modules use idle time to make copies of archives with their data decompressed.

About half of dpkg's time on a real server is xz, which it runs for one archive at a time.
"""
