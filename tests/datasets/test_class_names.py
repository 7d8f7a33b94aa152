import pytest

from wherewhen_audit.datasets.annotations.class_names import read_class_names
from wherewhen_audit.errors import AuditError

NAMES = ["Öffnen", "put, then take", "cut 2"]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.txt", "Öffnen\nput, then take\ncut 2", "utf-8"),
        ("a.txt", "Öffnen \r\nput, then take\r\n\r\ncut 2\r\n\r\n", "utf-8-sig"),
        ("a.txt", "Öffnen\r\nput, then take\r\ncut 2\r\n", "utf-16"),
        ("a.csv", 'Öffnen,\n"put, then take",\ncut 2,\n,\n', "utf-8"),
        ("a.csv", 'Name\nÖffnen\n"put, then take"\ncut 2\n', "utf-8"),
        ("a.txt", "O\u0308ffnen\nput,\u00a0then take\ncut  2", "utf-8"),
        ("a.txt", "1 Öffnen\n3 cut 2\n2 put, then take\n", "utf-8"),
        ("a.txt", "Öffnen 1\nput, then take 2\ncut 2 3\n", "utf-8"),
        ("a.csv", '"0","Öffnen"\n"1","put, then take"\n"2","cut 2"\n', "utf-8"),
        ("a.csv", "Classes\n\nID;Name;Note\n2;cut 2;\n0;Öffnen;x\n1;put, then take;\n", "utf-8"),
        ("a.csv", "Name;Note\nÖffnen;x\nput, then take;\ncut 2;\n", "utf-8"),
        ("a.json", '["Öffnen", "put, then take", "cut 2"]', "utf-8-sig"),
        ("a.json", '{"cut 2": 2, "Öffnen": 0, "put, then take": 1}', "utf-8"),
        ("a.json", '{"id2label": {"2": "cut 2", "0": "Öffnen", "1": "put, then take"}}', "utf-8"),
    ],
)
def test_one_head(write, name, text, encoding):
    assert read_class_names(write(name, text, encoding)) == NAMES


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"verb": ["open"], "noun": ["jar", "tap"]}'),
        ("a.json", '{"verb": {"open": 0}, "noun": {"1": "tap", "0": "jar"}}'),
        ("a.csv", "Verb;Noun\nopen;jar\n;tap"),
    ],
)
def test_two_heads(write, name, text):
    assert read_class_names(write(name, text)) == {"verb": ["open"], "noun": ["jar", "tap"]}


@pytest.mark.parametrize("names", [["level 1", "level 2"], ["0", "1", "2"], ["3 pointer", "dunk"], ["lock", "key"]])
def test_names_that_look_like_ids_or_headers(write, names):
    assert read_class_names(write("a.txt", "\n".join(names))) == names


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "\n", "lists no classes"),
        ("a.txt", "open\ncut\nopen", "'open' 2 times"),
        ("a.txt", "cut\nÖffnen", "line 2: .*UTF-8"),
        ("a.csv", "id,name\n0,open\n2,cut", "no gap"),
        ("a.csv", "id,name\n0,open\n1,", "no name"),
        ("a.csv", "id,name\n0,open\nx,cut", "line 3: 'x'"),
        ("a.json", '["open",', "not valid JSON"),
        ("a.json", "[1, 2]", "must hold a list of names"),
    ],
)
def test_errors(write, name, text, message):
    with pytest.raises(AuditError, match=message):
        read_class_names(write(name, text, "cp1252"))
