"""Prints, as JSON, the names in each module or class of ``dgl`` that the arguments give."""

import json
import pkgutil
import sys

import dgl


def names_in(place):
    owner = pkgutil.resolve_name(place)
    names = set(dir(owner))
    if owner is dgl:  # It does not import all its packages.
        names.update(module.name for module in pkgutil.iter_modules(dgl.__path__))
    return {name: getattr(getattr(owner, name, None), "__module__", None) for name in names}


print(json.dumps({place: names_in(place) for place in sys.argv[1:]}))
