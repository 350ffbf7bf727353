from scripts.fuzz import schema_target


def test_the_target_runs_its_seeds_and_junk(monkeypatch):
    judged = []
    is_rejected = schema_target._is_rejected
    monkeypatch.setattr(schema_target, "_is_rejected", lambda *given: judged.append(given) or is_rejected(*given))
    for data in [*schema_target.SEEDS[:12], b"", b"\xff{", b'{"$id": 1, "items": [[]]}']:
        schema_target.run_one(data)
    assert len(judged) >= 24
