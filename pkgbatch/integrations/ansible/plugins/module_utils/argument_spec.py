"""Lists the options of `install`. The action plugin checks them, and the module reads them."""

OPTIONS = {
    "states": {"type": "list", "elements": "dict"},
    "plan": {"type": "list", "elements": "path"},
    "tree": {"type": "path"},
    "env": {"type": "list", "elements": "str"},
    "order": {"type": "str", "choices": ["graph", "declared"]},
    "provider": {"type": "str"},
    "refresh": {"type": "str", "choices": ["auto", "always", "never"], "default": "auto"},
    "lock_timeout": {"type": "float", "default": 300},
    "bootstrap": {"type": "bool", "default": False},
    "executable": {"type": "path"},
    "src": {"type": "list", "elements": "str"},
    "files": {"type": "list", "elements": "str"},
    "locked": {"type": "str"},
    "allow_downgrades": {"type": "bool", "default": False},
    "ignore_repositories": {"type": "list", "elements": "str"},
    "archives": {"type": "str"},
    "undoable": {"type": "bool", "default": False},
    "undo": {"type": "int"},
    "only": {"type": "list", "elements": "str"},
    "strict": {"type": "bool", "default": False},
}
