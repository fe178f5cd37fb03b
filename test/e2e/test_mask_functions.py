"""The masks that the extension ships, called by a guarded role with no grant."""

import pytest

HIDDEN = "[restricted]"
RESULTS = {
    "email_domain(' Ada.L+x@Mail.Example.ORG\n')": "mail.example.org",
    "email_domain('ada@bücher.example')": "bücher.example",
    "email_domain('ada')": HIDDEN,
    "email_domain('')": HIDDEN,
    "email_domain('@ada.lovelace')": HIDDEN,
    "email_domain('ada@home')": HIDDEN,
    "email_domain('ada@a.org,bob@b.org')": HIDDEN,
    "email_domain('ada@a.org (Ada Lovelace)')": HIDDEN,
    "email_domain('ada@a.org' COLLATE ignoring_case)": "a.org",
    "email_domain(NULL)": None,
    "last_digits('4242 4242 4242 1234')": "***1234",
    "last_digits('+1 (555) 010-99' COLLATE ignoring_case, 2)": "***99",
    "last_digits('12345678')": "***5678",
    "last_digits('1234567')": HIDDEN,
    "last_digits('no digits at all')": HIDDEN,
    "last_digits('12345678', -1)": HIDDEN,
    "last_digits('12345678', NULL)": HIDDEN,
    "last_digits(NULL)": None,
    "start_of_year(date '1984-12-27')": "1984-01-01",
    "start_of_year(date 'infinity')": "infinity",
    "start_of_year(timestamp '1984-12-27 10:11:12.5')": "1984-01-01 00:00:00",
    "start_of_year(timestamptz '1984-12-31 23:30+00')": "1984-01-01 09:00:00+09",
    "start_of_year(NULL::date)": None,
    "bucket(54321, 10000)": "50000",
    "bucket(9223372036854775807, 10)": "9223372036854775800",
    "bucket(-0.01, 5)": "-5",
    "bucket(12.345, 0.5)": "12",
    "bucket(NULL, 5)": None,
    "scrub_text('Mail <ada@a.org> or call +1 555 010 9999 today')": "Mail [address] or call [number] today",
    "scrub_text('ada @ a.org, HTTPS://a.org/ada, WWW.a.org')": "[address] [address] [address]",
    "scrub_text('IBAN DE89X3704, ٠١٢٣ and １２３' COLLATE ignoring_case)": "IBAN [number] and [number]",
    "scrub_text('Nothing to hide.')": "Nothing to hide.",
    "scrub_text(NULL)": None,
}


@pytest.fixture(scope="module")
def model(cluster, database):
    cluster.sql(f"""
        CREATE ROLE mask_caller LOGIN; SELECT copilot_guard.guard_role('mask_caller');
        CREATE COLLATION ignoring_case {cluster.case_blind_collation()};
        CREATE TABLE samples (t text, d date, s timestamp, z timestamptz, n integer);
        GRANT SELECT ON samples TO mask_caller
    """, database=database)
    with cluster.connect("mask_caller", database, options="-c TimeZone=Asia/Tokyo") as connection:
        yield connection


def test_each_gives_its_part_and_nothing_of_an_odd_value(model):
    assert {call: model.execute(f"SELECT copilot_guard.{call}::text").fetchone()[0] for call in RESULTS} == RESULTS


@pytest.mark.parametrize("call", ["email_domain(t)", "last_digits(t)", "start_of_year(d)", "start_of_year(s)",
                                  "start_of_year(z)", "bucket(n, 10)", "scrub_text(t)"])
def test_each_is_inlined(model, call):
    plan = str(model.execute(f"EXPLAIN (VERBOSE) SELECT copilot_guard.{call} FROM samples").fetchall())
    assert "Output" in plan and call.split("(")[0] not in plan
