"""The stock delta-sharing client must get from a share exactly the rows that changed, and earlier versions."""

import contextlib
import datetime as dt

import delta_sharing
import pytest
from requests import HTTPError

from servers import eventually, free_port
from sharing_site import Server
from stock_site import DUE, Stock


@pytest.mark.timeout(300)
def test_changes_and_versions_through_a_kill_and_a_compaction(tmp_path):
    site, profile = Stock(tmp_path), tmp_path / "stock.share"
    url = f"{profile}#lakegate.silver.stock"
    site.change(dict.fromkeys(range(1000), 0))
    flags = ["--listen", f"127.0.0.1:{free_port()}", "--profile", profile, "--every", "1s", "--change-feed"]
    with contextlib.closing(Server(site, "share", "stock", *flags)) as server:
        server.restart()
        first = delta_sharing.get_table_version(url)
        before = dt.datetime.now(dt.timezone.utc).isoformat()
        site.change({1: 5, 2: None, 1000: 7})
        eventually(lambda: delta_sharing.get_table_version(url) == first + 1)
        server.close()
        site.run("compact", "stock")
        server.restart()
        assert delta_sharing.get_table_version(url) == first + 2

        def changes(in_delta, **bounds):
            frame = delta_sharing.load_table_changes_as_pandas(url, use_delta_format=in_delta, **bounds)
            assert all(due.replace(tzinfo=None) == DUE for due in frame.due)
            return sorted(zip(frame._commit_version - first, frame._change_type, frame.id, frame.qty, strict=True))

        changed = [(1, "delete", 2, 0), (1, "insert", 1000, 7), (1, "update_postimage", 1, 5)]
        changed.append((1, "update_preimage", 1, 0))
        assert changes(False, starting_version=first + 2) == []
        with pytest.raises(HTTPError, match="use_delta_format"):
            changes(True, starting_version=first + 2)
        for in_delta in (False, True):
            assert changes(in_delta, starting_version=first + 1) == changed
            assert changes(in_delta, starting_timestamp=before) == changed
            assert changes(in_delta, starting_version=first) == [(0, "insert", key, 0) for key in range(1000)] + changed
            for point in ({"version": first}, {"timestamp": before}):
                old = delta_sharing.load_as_pandas(url, use_delta_format=in_delta, **point)
                assert sorted(zip(old.id, old.qty, strict=True)) == [(key, 0) for key in range(1000)]
            with pytest.raises(HTTPError, match=f"(?s)400 .*{first}"):
                changes(in_delta, starting_version=0)
