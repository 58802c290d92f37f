"""A stand-in for CentOS Stream 9: its real metadata as empty packages, under Debian's dnf."""
