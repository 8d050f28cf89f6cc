"""`spy`, and the options for reading."""

import json
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import scipy.sparse


def test_spy_draws_in_the_terminal(tercet):
    np.save("a.npy", [[1, 0, 2], [3, 0, 0], [0, 4, 0]])
    assert tercet.run("spy", "a.npy").stdout == "┌───┐\n│█ ▀│\n│ ▀ │\n└───┘\n3 x 3, 4 entries\n"


def test_spy_counts_every_entry_of_a_large_matrix(tercet):
    scipy.sparse.save_npz("a.npz", scipy.sparse.eye_array(10000, 20000))
    counts = np.array(tercet.report("spy", "a.npz", "--size", 8)["counts"])
    assert counts.tolist() == (2500 * np.eye(4, 8)).tolist()


def test_a_files_name_stays_text_in_svg_and_json(tercet):
    name = 'a<script>&"\x1b\udcff.csv'
    Path(name).write_text("1,0\n0,1\n")
    report = json.loads(tercet.run("spy", name, "-o", "a.svg", "--json").stdout.encode())
    assert report["file"] == name.replace("\udcff", "\ufffd")
    texts = [node.text for node in ElementTree.parse("a.svg").findall("{*}text")]
    assert texts == ['a<script>&"?\ufffd.csv', "2 x 2, 2 entries"]


def test_the_png_has_the_pattern(tercet):
    np.save("a.npy", [[1, 0], [0, 0]])
    tercet.run("spy", "a.npy", "-o", "a.png")
    data = Path("a.png").read_bytes()
    width, height = struct.unpack(">II", data[16:24])
    lines = zlib.decompressobj().decompress(data[data.index(b"IDAT") + 4 :])
    pixels = np.frombuffer(lines, "u1").reshape(height, width + 1)[:, 1:]
    assert (pixels[::256, ::256] > 0).tolist() == [[True, False], [False, False]]
    assert ".svg or .png" in tercet.error("spy", "a.npy", "-o", "a.jpg", status=2)


def test_members_of_one_archive_are_named_after_a_colon(tercet):
    np.savez("system.npz", a=2 * np.eye(2), b=[2.0, 6.0])
    assert tercet.report("solve", "system.npz:a", "system.npz:b")["solution"] == [1, 3]
    assert tercet.report("info", "system.npz", "--member", "b")["shape"] == [2]


def test_standard_input_is_read_under_the_options(tercet):
    options = ["--skip-rows", 1, "--skip-columns", 1, "--delimiter", "tab", "--decimal", ","]
    tercet.run(
        "convert", "-", "a.npz", "--compress", "--sparse", *options, input="9\nx\t1,250\t0\n"
    )
    assert scipy.sparse.load_npz("a.npz").toarray().tolist() == [[1.25, 0]]
