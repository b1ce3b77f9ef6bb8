"""Where `Vlad` was, until the registry imports it from its package."""

from writerid_bench.methods.vlad import Vlad as Vlad
