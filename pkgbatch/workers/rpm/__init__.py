"""What dnf 4, dnf5 and yum 3 have in common. Each supplies only a `Backend`."""
