"""Learned models on the gateway: loading, serving and live scoring."""

from pathlib import Path

from ..learned import Learned
from ..site import Site


def load_models(site: Site, models_dir: Path | None, state_dir: Path | None = None) -> Learned | None:
    """Load every bundle in `models_dir`; None if there is none. A bad bundle is refused, and shows in `problems()`.

    With `state_dir`, scores and demotions are kept there, and a bundle that the process dies in is set aside.
    """
    if models_dir is None:
        return None
    # A gateway with no models pays for none of these.
    from .ledger import Ledger, ledger_in
    from .loading import load_bundles
    from .serving import Models

    ledger = ledger_in(state_dir) if state_dir else Ledger(None)
    loaded, refused = load_bundles(site, models_dir, ledger)
    ledger.book.loaded = [each.bundle.digest for each in loaded]
    ledger.save()
    return Models(site, loaded, refused, ledger) if loaded or refused else None
