"""CSV files as a database, with inferred and corrected keys."""

import re

import pytest

from tfkg.errors import UserError
from tfkg.text.csv_tables import DataSource, find_data_source, read_csv_tables
from tfkg.text.database import Database, ForeignKey, Table
from tfkg.text.key_files import format_foreign_key
from tfkg.text.key_inference import infer_keys

LIBRARY = {
    "authors": "id,name,country\n1,Ada,NO\n2,Ben,PE\n3,Cy,NULL\n4,Di,JP",
    "books": "BookID,title,author_id,number_of_authors,printedAt,sequelOf\n"
    "1,A,2,1,1,\n2,B,2,2,2,1.0\n3,C,4,3,2,2.0\n4,D,1,4,1,1.0",
    "printers": "id,city\n1,Oslo\n2,Lima",
    "nations": "code,area\nNO,1.5\nPE,2.5\nJP,3.5\nFR,4.5",
    "book-loans": "BookID,reader,days\n1,7012,2\n1,7044,3\n2,7090,1",
    "members": "card,age\n7012,1\n7044,2\n7090,2\n7135,3",
}
LIBRARY_KEYS = {
    "authors": (("id",), ["country -> nations.code"]),
    "books": (
        ("BookID",),
        ["author_id -> authors.id", "printedAt -> printers.id", "sequelOf -> books.BookID"],
    ),
    "printers": (("id",), []),
    "nations": (("code",), []),
    "book-loans": (("BookID", "reader"), ["BookID -> books.BookID", "reader -> members.card"]),
    "members": (("card",), []),
}


@pytest.fixture
def read_tables(write_file, tmp_path):
    def read_directory(texts):
        for name, text in texts.items():
            write_file(name if "." in name else f"{name}.csv", text)
        source = find_data_source(tmp_path)
        return {x.name: x for x in read_csv_tables(source.table_files, source.keys_file).tables}

    return read_directory


def list_keys(tables):
    return {
        name: (table.primary_key, sorted(map(format_foreign_key, table.foreign_keys)))
        for name, table in tables.items()
    }


def test_keys_are_inferred_from_names_and_values(read_tables, caplog):
    tables = read_tables(LIBRARY)
    assert list_keys(tables) == LIBRARY_KEYS
    assert tables["books"].columns["sequelOf"] == ["", "1", "2", "1"]
    assert "authors.csv: 1 missing value(s)" in caplog.text
    assert re.search(r"book-loans +3 +BookID\+reader +BookID -> books.BookID", caplog.text)


def test_tables_with_one_key_refer_to_the_table_that_it_names(read_tables):
    tables = read_tables({"badges": "user_id,color\n1,a\n2,b", "users": "user_id,age\n1,5\n2,5"})
    assert list_keys(tables) == {
        "badges": (("user_id",), ["user_id -> users.user_id"]),
        "users": (("user_id",), []),
    }


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("id,item,price\n{}Total,,6.5", "a.csv:5: skipped a row of totals"),
        ("id,item,price\n,,EUR\n{}", "a.csv:2: skipped a row of units"),
        ("id,item,price\n{}", ""),
    ],
)
def test_a_row_of_totals_or_units_is_not_data(read_tables, caplog, template, message):
    table = read_tables({"a": template.format("1,a,1.5\n2,b,2\n3,,3\n")})["a"]
    assert table.columns["id"] == ["1", "2", "3"] and message in caplog.text


def test_a_single_column_needs_no_quotation_marks(read_tables):
    table = read_tables({"a": "city\nOslo\nParis, France\nRome"})["a"]
    assert table.columns == {"city": ["Oslo", "Paris, France", "Rome"]}


def test_declared_keys_are_kept():
    declared = ForeignKey(("team_id",), "clubs", ("id",))
    tables = [Table(name, {"id": ["1", "2"]}) for name in ("teams", "clubs")]
    tables.append(Table("players", {"n": ["1", "2"], "team_id": ["1", "1"]}, (), (declared,)))
    assert infer_keys(Database(tuple(tables))).tables[2].foreign_keys == (declared,)


def test_a_keys_file_corrects_the_inferred_keys(read_tables):
    corrections = """# Corrections
        Books.printedat -> none
        book-loans.days -> printers.id
        printers.id+city -> primary key"""
    keys = list_keys(read_tables(LIBRARY | {"keys.txt": corrections}))
    assert keys["books"][1] == ["author_id -> authors.id", "sequelOf -> books.BookID"]
    assert keys["book-loans"][1] == [
        "BookID -> books.BookID",
        "days -> printers.id",
        "reader -> members.card",
    ]
    assert keys["printers"][0] == ("id", "city")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("books.title", "keys.txt:1: expected table.column ->"),
        ("boks.title -> none", "did you mean 'books'"),
        ("books.titel -> none", "books has no column 'titel'; did you mean 'title'"),
        ("books.author_id -> primary key", "has repeated or missing values"),
        ("books.title -> authors.id", "no value of books.title occurs in authors.id"),
    ],
)
def test_a_wrong_correction_is_refused(read_tables, line, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read_tables(LIBRARY | {"keys.txt": line})


@pytest.mark.parametrize(
    "text",
    [
        'name,price,note\nTea,1200.50,"hot, green"\nJam,3,',
        '\ufeffMenu, May\r\n\r\nname,price,note,\r\nTea,1200.50,"hot, green",\r\nJam,3,\\N,\r\n,,,',
        "name;price;note\nTea;1\xa0200,50;hot,\xa0green\nJam;3;",
        "Prices;;\nname;price;note\nTea;1.200,50;hot, green\nJam;3;#N/A",
        "# Exported today\nname\tprice\tnote\nTea\t1200.50\thot, green\nJam\t3\tNULL",
    ],
)
def test_saved_forms_give_the_clean_table(read_tables, text):
    expected = {"name": ["Tea", "Jam"], "price": ["1200.50", "3"], "note": ["hot, green", ""]}
    assert read_tables({"Menu.CSV.gz": text})["Menu"].columns == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,city\n1,Oslo\n2,Paris, France\n3,Rome", "a.csv:3: 3 cells under 2 column names"),
        ("id,city\n1,Lima, Peru\n2,Paris, France", "a.csv:2: 3 cells under 2 column names"),
        ("id,city\n1,Oslo\nTotal", "a.csv:3: 1 cell(s) under 2 column names"),
        ("id,City,city\n1,a,b", "two columns are named 'city'"),
        ("1,Oslo\n2,Rome", "a.csv:1: expected a header"),
        ("Ann,Oslo\nBen,Oslo", "a.csv:1: expected a header"),
        ("\n", "a.csv is empty"),
    ],
)
def test_a_malformed_table_names_its_file_and_line(read_tables, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read_tables({"a": text})


@pytest.mark.parametrize(
    ("name", "text", "is_graph"),
    [
        ("kb.csv", "a,b,c", True),
        ("films.ttl", "", True),
        ("edges.csv", "source,target,type\na,b,c", True),
        ("facts.csv", "id,subject,relation,object\n1,a,b,c", True),
        ("facts.tsv", "Io\torbits\tJupiter\nTitan\torbits\tSaturn", True),
        ("payments.csv", "from,to,type,amount\na,b,c,1", False),
        ("people.csv", "name,city,age\nAnn,Oslo,3\nBen,Oslo,4", False),
    ],
)
def test_a_directory_holds_a_graph_or_tables(write_file, tmp_path, name, text, is_graph):
    path, questions = write_file(name, text), write_file("qa_train.csv", "question,answers")
    write_file("._hidden.csv", "")
    expected = DataSource(path) if is_graph else DataSource(None, (path,))
    assert find_data_source(tmp_path, [questions]) == expected
