"""This package reads what packages ship and run from their archives. See docs/api.md."""

from pkgbatch.footprints.footprint import Footprint
from pkgbatch.footprints.manager_settings import ManagerConfiguration
from pkgbatch.footprints.sharing import Admit, Share, in_order, why_order_matters

__all__ = ["Admit", "Footprint", "ManagerConfiguration", "Share", "in_order", "why_order_matters"]
