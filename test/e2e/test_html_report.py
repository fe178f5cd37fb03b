"""copilot-guard report, as a reviewer sees it in a real browser."""

import base64
import contextlib
import datetime
import json
import os
import subprocess

import psycopg
import pytest
from selenium.webdriver.common.by import By

from harness.browser import running_browser
from harness.cluster import running_cluster
from harness.event_store import Store, resealed, stored_event, stored_read, write_history
from harness.shop import PROJECT, running_shop

HOSTILE = ["</pre></svg><script>document.title='owned'</script>", "\"'><img src=x onerror=alert(1)>",
           "{{#roles}}{{>x}}*/ <!-- &amp;", "<link rel=stylesheet href=x.css>\u202e給与"]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def write_report(cluster, path, *flags, user="postgres", database="postgres"):
    return subprocess.run(["copilot-guard", "report", "--html-out", path, *flags], capture_output=True, text=True,
                          env={**os.environ, "COPILOT_GUARD_DATABASE_URL": cluster.url(user, database)})


@pytest.fixture(scope="module")
def browser():
    with running_browser() as chromium:
        yield chromium


def show(browser, cluster, folder, *flags, **where):
    done = write_report(cluster, folder / "report.html", *flags, **where)
    assert done.returncode == 0, done.stderr
    browser.get((folder / "report.html").as_uri())


def texts(browser, selector):
    """Also of what is folded away."""
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.replace(/\\s+/g, ' ').trim())",
        selector)


def rows(browser, heading):
    table = browser.find_element(By.XPATH, f"//h3[.='{heading}']/../table/tbody")
    cells = browser.execute_script(
        "return [...arguments[0].rows].map(row => [...row.cells].map(cell => cell.textContent.trim()))", table)
    return {row[0]: row[1:-1] for row in cells}


def send(cluster, role, query, **options):
    with cluster.connect(role, **options) as model, contextlib.suppress(psycopg.Error):
        model.execute(query)


def settle(cluster):
    Store(cluster).settle()
    Store(cluster, "read").settle()


@pytest.fixture(scope="module")
def shop():
    with running_shop() as cluster:
        cluster.sql((PROJECT / "examples/report/reporting.sql").read_text())
        cluster.sql("""
            SELECT copilot_guard.restrict_column('customers', 'email', class => 'contact'),
                   copilot_guard.guard_role('llm', '{"record_reads": true, "classes": {"contact": "pseudonym"}}'),
                   copilot_guard.add_canary('Silver Needle');
            CREATE TABLE wages (person int, amount int) PARTITION BY LIST (person);
            CREATE TABLE wages_rest PARTITION OF wages DEFAULT; CREATE VIEW payroll AS SELECT amount FROM wages_rest;
            SECURITY LABEL FOR copilot_guard ON TABLE wages IS 'restricted';
            CREATE TABLE mail (sent_to text);
            CREATE VIEW matched AS SELECT sent_to FROM mail JOIN customers ON sent_to = email;
            CREATE FUNCTION ping(n int) RETURNS text STABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN (SELECT phone FROM customers WHERE id = n) || ping(n - 1); END';
            CREATE VIEW pinged AS SELECT ping(1) AS answer""")
        ann = {"options": "-c copilot_guard.end_user=ann"}
        for query in ["SELECT name FROM customers WHERE id < 4", "SELECT name FROM customers WHERE id = 7",
                      "SELECT id FROM customers WHERE phone = 'typed-secret'", "SELECT name FROM products"]:
            send(cluster, "llm", query, **ann)
        send(cluster, "llm", "DELETE FROM orders")
        send(cluster, "support_bot", "SELECT phone FROM customers WHERE id = 7")
        settle(cluster)
        yield cluster


@pytest.fixture(scope="module")
def shop_folder(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    done = write_report(shop, folder / "report.html")
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def page(browser, shop_folder):
    browser.get((shop_folder / "report.html").as_uri())
    return browser


def test_it_opens_with_what_needs_attention(page):
    headlines = texts(page, "#attention a")
    assert headlines[:2] == ["A canary fired once", "Observe mode refuses nothing"]
    assert "1 column looks sensitive, with no label" in headlines
    assert page.find_element(By.CSS_SELECTOR, "#attention li").location["y"] < 400
    assert page.execute_script("return [...document.links].filter(link => !document.querySelector(link.hash))") == []


def test_each_role_has_every_column_with_its_treatment(page, shop):
    llm, bot = (texts(page, f"#roles article:nth-of-type({place}) tbody tr") for place in (1, 2))
    assert ("public.customers tablerefused phone hidden email_key pseudonym email (contact) "
            "open id, name, country, joined_on") in llm
    assert "public.products tablenot granted id, name, kind, price" in bot
    [(relations,)] = shop.sql("SELECT count(*) FROM information_schema.tables WHERE table_schema = 'public'")
    assert len(llm) == len(bot) == relations


def test_the_drawings_follow_views_generated_columns_and_functions(page):
    def drawn(name):
        return dict(page.execute_script("""
            const text = (node, part) => node.querySelector(part).textContent.trim().replace('public.', '');
            return [...document.querySelectorAll(`svg[aria-label='Where public.${arguments[0]} flows'] .node`)].map(
                node => [text(node, 'title'), text(node, '.note')])
        """, name))

    assert drawn("customers.email") == {
        "customers.email": "restricted table column", "customers.email_key": "generated column",
        "newsletter.recipient": "view column", "newsletter_queue.recipient": "view column",
        "customer_providers.provider": "RELEASED by an owner, via provider_of()",
        "provider_shares.provider": "view column, after a release",
        "provider_shares": "decides which rows it shows, after a release",
        "matched": "decides which rows it shows", "matched.sent_to": "view column, by a join or child"}
    assert drawn("customers.phone") == {
        "customers.phone": "restricted table column", "can_be_called(integer)": "RELEASED: trusted function",
        "ping(integer)": "function", "pinged.answer": "view column",
        "reachable_customers": "decides which rows it shows"}
    assert drawn("wages")["payroll.amount"] == "view column"


def test_it_counts_by_rule_column_and_end_user(page):
    by_rule = rows(page, "By rule")
    assert (by_rule["restricted_column"], by_rule["write_statement"]) == (["1", "1"], ["1", "0"])
    by_column = rows(page, "By column")
    assert (by_column["public.customers.name"], by_column["public.customers.phone"]) == (["2", "0", "0"], ["1"] * 3)
    assert rows(page, "By end user")["ann"][::2] == ["3", "2"]
    observed = page.find_element(By.XPATH, "//h3[.='What observe mode would have refused']/..").text
    assert "support_bot" in observed and "SELECT phone FROM customers" in observed and "DELETE" not in observed


def test_it_has_fixes_changes_and_both_chains(page):
    assert "REVOKE DELETE ON TABLE public.orders FROM llm;" in texts(page, "#audit pre")
    assert any("support_bot" in row and "observe" in row for row in texts(page, "#changes tbody tr"))
    assert texts(page, "#chain .good") == ["The chain of events verifies.", "The chain of reads verifies."]


def test_it_holds_no_value(shop, shop_folder):
    html = (shop_folder / "report.html").read_text()
    values = shop.sql("SELECT unnest(ARRAY[name, email, phone]) FROM customers UNION SELECT name FROM products")
    assert [value for value, in [*values, ("typed-secret",)] if value and value in html] == []


def test_search_finds_what_is_folded_away(page):
    def shown():
        return [row.text for row in page.find_elements(By.CSS_SELECTOR, "#audit li") if row.is_displayed()]

    assert not any("TRUNCATE ON TABLE public.products" in row for row in shown())
    page.find_element(By.ID, "search").send_keys("Products truncate")
    [found] = shown()
    assert "TRUNCATE ON TABLE public.products" in found and page.find_element(By.ID, "matches").text == "1 found"
    assert not page.find_element(By.ID, "flows").is_displayed()


def test_print_shows_everything(page, tmp_path):
    (tmp_path / "report.pdf").write_bytes(base64.b64decode(page.execute_cdp_cmd("Page.printToPDF", {})["data"]))
    printed = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
    assert "TRUNCATE ON TABLE public.products" in printed and "RELEASED" in printed and "Show all" not in printed


def test_hostile_names_stay_text(browser, tmp_path):
    with running_cluster() as cluster:
        cluster.sql("CREATE EXTENSION copilot_guard")
        for name in HOSTILE:
            it, view = quoted(name), quoted(name + "v")
            cluster.sql(f"""
                CREATE SCHEMA {it}; CREATE TABLE {it}.{it} ({it} text, id int); CREATE ROLE {it} LOGIN;
                CREATE FUNCTION {it}.{it}(text) RETURNS text IMMUTABLE RETURN $1;
                CREATE VIEW {it}.{view} AS SELECT {it}.{it}({it}) AS {it} FROM {it}.{it};
                GRANT ALL ON SCHEMA {it} TO {it}; GRANT ALL ON {it}.{it} TO {it}""")
            cluster.sql("""SELECT copilot_guard.restrict_column(%s, %s, class => %s::text),
                                  copilot_guard.guard_role(%s, %s)""",
                        [f"{it}.{it}", name, name, it, json.dumps({"record_reads": True, "classes": {name: "hide"}})])
            with cluster.connect(name, application_name=name) as model, contextlib.suppress(psycopg.Error):
                model.execute("BEGIN")
                model.execute("SELECT set_config('copilot_guard.end_user', %s, true)", [name])
                model.execute(f"SELECT id FROM {it}.{it}")
                model.execute(f"SELECT id FROM {it}.{it} WHERE {it} IS NULL")
        settle(cluster)
        browser.get_log("performance"), browser.get_log("browser")
        show(browser, cluster, tmp_path)
    assert browser.title == "Guard report: postgres" and browser.get_log("browser") == []
    assert texts(browser, "body script, img, body link") == []
    messages = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requested = {m["params"]["request"]["url"] for m in messages if m["method"] == "Network.requestWillBeSent"}
    assert requested - {"data:,"} == {(tmp_path / "report.html").as_uri()}
    shown = [name.replace("\u202e", "\\u202e") for name in HOSTILE]
    assert sorted(texts(browser, "#roles h3 > .name")) == sorted(rows(browser, "By end user")) == sorted(shown)
    assert all(any(quoted(name) in text for text in texts(browser, "#statements pre")) for name in shown)
    assert browser.execute_script("""
        const fits = node => [...node.querySelectorAll('text')].every(
            text => text.getBBox().width + 11 < node.querySelector('rect').width.baseVal.value);
        return [...document.querySelectorAll('.node')].every(fits) && document.body.scrollWidth <= innerWidth""")


def test_a_period_other_databases_and_a_broken_chain(browser, tmp_path):
    now = datetime.datetime.now(datetime.timezone.utc)
    times = [now - datetime.timedelta(days=days, hours=1) for days in (20, 2, 1)]
    with running_cluster() as cluster:
        cluster.sql("CREATE EXTENSION copilot_guard; CREATE ROLE model; SELECT copilot_guard.guard_role('model')")
        events, reads = Store(cluster), Store(cluster, "read")
        write_history(events, [*map(stored_event, times), stored_event(times[-1], database="other")], 10)
        write_history(reads, [*map(stored_read, times), stored_read(times[-1], database="other")], 10)
        show(browser, cluster, tmp_path)
        assert texts(browser, ".figures dd")[2:4] == ["3", "3"] and len(texts(browser, ".chart > svg .reads")) == 3
        first, *rest = reads.lines()
        reads.files()[0].write_bytes(b"".join([resealed(first, rows=2), *rest]))
        show(browser, cluster, tmp_path, "--since", "7 days")
    assert texts(browser, ".figures dd")[2:4] == ["2", "2"]
    assert texts(browser, "#attention a")[0] == "The chain of reads does not verify"


def test_an_empty_database_says_what_to_do_next(browser, tmp_path):
    with running_cluster() as cluster:
        show(browser, cluster, tmp_path)
        assert "CREATE EXTENSION copilot_guard" in browser.find_element(By.ID, "next").text
        cluster.sql("CREATE EXTENSION copilot_guard")
        show(browser, cluster, tmp_path)
    steps = browser.find_element(By.ID, "next").text
    assert "guard_role" in steps and "CREATE EXTENSION" not in steps and browser.get_log("browser") == []


@pytest.mark.parametrize("flags, user, cause", [
    (["--since", "soon"], "postgres", "--since"), (["--since", "7"], "postgres", "--since"),
    (["--since", "7 days ago"], "postgres", "--since"), (["--since", "1 day'; --"], "postgres", "--since"),
    ([], "llm", "superuser"),
])
def test_a_mistake_is_named_and_the_old_page_stays(shop, tmp_path, flags, user, cause):
    (tmp_path / "report.html").write_text("old")
    done = write_report(shop, tmp_path / "report.html", *flags, user=user)
    assert done.returncode == 2 and cause in done.stderr and (tmp_path / "report.html").read_text() == "old"
