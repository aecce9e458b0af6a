"""The commands that the page offers. Each works as pasted, from any folder."""

import shlex
from contextlib import suppress
from dataclasses import dataclass

from dpw_tasks.store import Store, StoreError, address


@dataclass(frozen=True)
class Commands:
    store: str  # the argument of --store, as a shell reads it

    @classmethod
    def on(cls, store: Store) -> "Commands":
        """A command that left the store out could open an empty one, which knows of no spending."""
        url = address.resolve(store.url)
        if url.drivername == "sqlite":
            return cls(shlex.quote(f"sqlite:///{url.database}"))
        with suppress(StoreError):  # a server's address is a secret, so the page never holds it
            if address.resolve(None) == url:
                return cls('"${DPW_STORE:?}"')
        return cls("URL")

    def __call__(self, *words: str) -> str:
        return f"{shlex.join(['dpw', *words])} --store {self.store}"
