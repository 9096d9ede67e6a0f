from tests.conformance.cases import FOLDER, all_cases, moves_memory

REPLAYED = {
    "tile_desc",
    "payload_constants",
    "cooperative_load_helper",
    "rejected",
    "rand",
    "dropout",
    "register_ops",
    "layer_norm",
}


def test_the_folder_has_cases():
    assert all_cases(), f"no recordings in {FOLDER}"


def test_every_family_has_a_replay():
    assert {case["family"] for case in all_cases() if not moves_memory(case)} <= REPLAYED
