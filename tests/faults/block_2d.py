"""Faults of 2D block messages."""

import numpy as np

import xesim as xe
from tests.faults.pairs import halves, ones, pair

A = halves(128, 128)  # 256 bytes a row


def block(base, width, height, array_len=1, x=0):
    return xe.TDesc(base, 256, 128, 256, x, 0, width, height, array_len)


def surface(base, width_bytes=256, height=128, pitch_bytes=256):
    return xe.TDesc(base, width_bytes, height, pitch_bytes, 0, 0, 16, 8)


def huge():
    return np.zeros(3 << 24, np.float16)


@pair("block2d-available", A, arch="dg2", says="dg2")
def a_2d_load_on_arc(item, faulty, a):
    xe.load_2d(block(a, 16, 8)) if faulty else xe.load_block(a, 16)  # !


@pair("block2d-global-only", A)
def a_2d_store_to_slm(item, faulty, a):
    slm = xe.local_memory((128, 128), xe.fp16)
    xe.store_2d(block(slm if faulty else a, 16, 8), xe.zeros(128, xe.fp16))  # !


@pair("block2d-base-align", A, element=("a", (0, 8)), report="B2", says="16 bytes earlier, x + 8 and a width of 144")
def a_base_off_the_boundary(item, faulty, a):
    xe.load_2d(surface(a + 8, 128) if faulty else surface(a, 144).moved(x=8))  # !


@pair("block2d-width-min", A, report="B6", says="32 bytes")
def a_narrow_surface(item, faulty, a):
    xe.load_2d(surface(a, 32 if faulty else 64))  # !


@pair("block2d-pitch-min", halves(8, 16), A, report="B6", also=["block2d-width-min"], says="32 bytes")
def a_small_matrix(item, faulty, small, a):
    desc = xe.TileDesc(16, 8, 16, 8)
    xe.tile_load(xe.Tile(xe.fp16, desc), xe.MemPayload(xe.MemDesc(small if faulty else a), desc))  # !


@pair("block2d-width-max", huge, also=["block2d-pitch-covers-width"])
def a_surface_too_wide(item, faulty, a):
    xe.load_2d(surface(a, (1 << 24) + 64 if faulty else 1 << 23, 1, 1 << 23))  # !


@pair("block2d-width-multiple", halves(8, 48), report="B4", says="94 bytes")
def an_odd_width(item, faulty, a):
    xe.load_2d(surface(a, 94 if faulty else 96, 8, 96))  # !


@pair("block2d-height-range", A, says="16,777,216 rows")
def an_empty_surface(item, faulty, a):
    xe.load_2d(surface(a, height=0 if faulty else 1))  # !


@pair("block2d-pitch-max", huge, report="B7", says="8,388,608")
def a_pitch_beyond_its_field(item, faulty, a):
    xe.load_2d(surface(a, 256, 2, 25_165_824 if faulty else 8_388_608))  # !


@pair("block2d-pitch-covers-width", A)
def a_pitch_in_elements(item, faulty, a):
    xe.load_2d(surface(a, pitch_bytes=128 if faulty else 256))  # !


@pair("block2d-pitch-multiple", halves(8, 1044), halves(8, 1048), arch="bmg", report="B5", says="1048 elements")
def a_pitch_that_suits_only_pvc(item, faulty, a, padded):
    desc = xe.TileDesc(16, 8, 16, 8)
    xe.tile_load(xe.Tile(xe.fp16, desc), xe.MemPayload(xe.MemDesc(a if faulty else padded), desc))  # !


@pair("block2d-x-align", A, says="byte 2")
def an_odd_x(item, faulty, a):
    xe.load_2d(block(a, 16, 8, x=1 if faulty else 2))  # !


@pair("block2d-x-align", A, report="B11", says="update_tdesc(15)")
def an_odd_step(item, faulty, a):
    desc = xe.TileDesc(16, 8, 16, 8)
    payload = xe.MemPayload(xe.MemDesc(a), desc)
    payload.update_tdesc(15 if faulty else 16)
    xe.tile_load(xe.Tile(xe.fp16, desc), payload)  # !


@pair("block2d-field-minus-one", ones(32, 64, dtype=np.uint8), report="B9", says="width 65, height 33 and pitch 65")
def a_prefetch_given_true_sizes(item, faulty, a):
    fields = xe.TDesc.from_dwords([0, 0, *([64, 32, 64] if faulty else [63, 31, 63]), 0, 0, 0x070F])
    xe.prefetch_2d(surface(a, fields.width_bytes, fields.height, fields.pitch_bytes))  # !


@pair("surface-exceeds-buffer", A, says="256 bytes past")
def a_surface_a_row_too_tall(item, faulty, a):
    xe.load_2d(surface(a, height=129 if faulty else 128))  # !


@pair("block2d-block-width-multiple", A)
def a_block_of_one_half(item, faulty, a):
    xe.load_2d(block(a, 1 if faulty else 2, 8))  # !


@pair("block2d-row-bytes", A, says="128 bytes")
def two_wide_blocks(item, faulty, a):
    xe.load_2d(block(a, 32, 8, 2 if faulty else 1))  # !


@pair("block2d-load-height", halves(128, 64), report="B1", says="2 messages")
def a_block_of_64_rows(item, faulty, a):
    xe.load_2d(xe.TDesc(a, 128, 128, 128, 0, 0, 16, 64 if faulty else 32))  # !


@pair("block2d-array-length", A)
def three_blocks(item, faulty, a):
    xe.load_2d(block(a, 8, 8, 3 if faulty else 4))  # !


@pair("block2d-load-bytes", A, also=["block2d-row-bytes"], says="4096 bytes")
def a_load_of_4_kib(item, faulty, a):
    xe.load_2d(block(a, 32, 32, 2 if faulty else 1))  # !


@pair("block2d-store-height", A)
def a_store_of_16_rows(item, faulty, a):
    xe.store_2d(block(a, 16, 16 if faulty else 8), xe.zeros(256, xe.fp16))  # !


@pair("block2d-store-array-length", A)
def a_store_of_two_blocks(item, faulty, a):
    xe.store_2d(block(a, 16, 8, 2 if faulty else 1), xe.zeros(256, xe.fp16))  # !


@pair("block2d-store-bytes", A, also=["block2d-row-bytes"])
def a_store_of_1_kib(item, faulty, a):
    xe.store_2d(block(a, 64 if faulty else 32, 8), xe.zeros(512, xe.fp16))  # !


@pair("block2d-transpose-element", A)
def halves_transposed(item, faulty, a):
    xe.load_2d(block(a, 8, 16), xe.fp16 if faulty else xe.uint32, transpose=True)  # !


@pair("block2d-transpose-shape", A)
def sixteen_dwords_transposed(item, faulty, a):
    xe.load_2d(block(a, 16 if faulty else 8, 16), xe.uint32, transpose=True)  # !


@pair("block2d-transpose-d64-x", A)
def qwords_transposed_from_the_left(item, faulty, a):
    xe.load_2d(block(a, 4, 8, x=-1 if faulty else 0), xe.uint64, transpose=True)  # !


@pair("block2d-vnni-element", A)
def dwords_packed(item, faulty, a):
    xe.load_2d(block(a, 16, 8), xe.uint32 if faulty else xe.fp16, vnni=True)  # !


@pair("block2d-vnni-shape", A)
def a_wide_packed_block(item, faulty, a):
    xe.load_2d(block(a, 32, 8) if faulty else block(a, 16, 8, 2), vnni=True)  # !


@pair("block2d-vnni-height-multiple", A)
def seven_rows_packed(item, faulty, a):
    xe.load_2d(block(a, 16, 7 if faulty else 8), vnni=True)  # !


@pair("block2d-transpose-xor-vnni", A)
def transposed_and_packed(item, faulty, a):
    xe.load_2d(block(a, 8, 16), xe.uint32, transpose=True, vnni=faulty)  # !


@pair("block2d-pow2-row", A)
def five_rows_transposed(item, faulty, a):
    xe.load_2d(block(a, 8, 5 if faulty else 8), xe.uint32, transpose=True)  # !


@pair("block2d-register-padding", A, report="B12", also=["block2d-pow2-row"], says="256 bytes and not 192")
def twelve_columns(item, faulty, a):
    xe.load_2d(block(a, 12 if faulty else 16, 8))  # !
