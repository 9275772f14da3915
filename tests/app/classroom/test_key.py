import sys

import platformdirs

from gridq.classroom.key import derive_key, load_secret


def test_the_key_is_stable_across_restarts_until_renewed(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_state_path", lambda name: tmp_path / name)
    key = derive_key(load_secret(), 5006)
    assert derive_key(load_secret(), 5006) == key != derive_key(load_secret(), 5007)
    assert derive_key(load_secret(renew=True), 5006) != key
    assert sys.platform == "win32" or not (tmp_path / "gridq/teacher-secret").stat().st_mode & 0o077


def test_an_unwritable_state_directory_gives_a_temporary_secret(tmp_path, monkeypatch, capsys):
    (tmp_path / "gridq").touch()
    monkeypatch.setattr(platformdirs, "user_state_path", lambda name: tmp_path / name)
    assert load_secret() != load_secret()
    assert "A restart will change the key" in capsys.readouterr().out
