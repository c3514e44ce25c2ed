"""Using the page as a person does."""

import re
import shutil
import zipfile
import zlib
from urllib.parse import urlencode

from playwright.sync_api import expect

from msdetect.counting.starter import starter_for
from tests.web.grounds import lattice, write_field, write_known_count
from tools.benchmark_web import on_screen, wait_for_jobs

SLOW_MS = 120_000
SIZE = (400, 320)
PLANTS = len(lattice(*SIZE))


class Visitor:
    """Its files have names and pixels of their own, so that the shared server remembers nothing about them."""

    def __init__(self, root, client, browser, test):
        self.root, self.client, self.seed = root, client, zlib.crc32(test.encode())
        self.folder = f"f{self.seed}"
        self._context = browser.new_context(viewport={"width": 1100, "height": 700}, locale="en-GB")
        self._context.set_default_timeout(SLOW_MS)
        expect.set_options(timeout=SLOW_MS)
        self.faults, self.hosts, self.questions, self.answer = [], set(), [], ""
        self.page = self.new_tab()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._context.close()
        contents = self.client.get("/api/project").json()
        for name in [*contents["scenes"], *(one["folder"] for one in contents["folders"])]:
            self.wait_for_jobs(name)
        self.client.delete("/api/assistant/setup")
        for path in self.root.iterdir():
            shutil.rmtree(path)
        assert not self.faults and self.hosts == {"//127.0.0.1"}

    def new_tab(self):
        page = self._context.new_page()
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", lambda request: self.hosts.add(request.url.split(":")[1]))
        page.on("dialog", lambda dialog: (self.questions.append(dialog.message), dialog.accept(self.answer)))
        return page

    def image(self, title="field", centres=None, size=SIZE, *, counted=True, is_placed=False, **about):
        """Put a field into the project, with a count that needs no model. Returns its name there."""
        name, centres = f"{self.folder}/{title}.tif", lattice(*size) if centres is None else centres
        write_field(self.root / name, centres, size, [self.seed, *title.encode()], is_placed=is_placed)
        if counted:
            write_known_count(self.root, name, centres, **about)
        return name

    def model(self, path=None):
        """A model that counts at once, so that no time goes into learning."""
        path = path or self.root / "models" / "general.msd"
        starter_for(("R", "G", "B")).save(path)
        return path

    def set_up(self, name, **settings):
        self.client.patch("/api/field", params={"name": name}, json={"settings": settings}).raise_for_status()

    def open(self, name=None, tab="count"):
        place = urlencode({"field": name, "tab": tab} if name else {"tab": "open"})
        self.page.goto(f"{self.client.base_url}#{place}")
        expect(self.page.locator(f"#panel-{tab if name else 'open'}")).to_be_visible()
        self._wait_until_shown()
        return self.page

    def reload(self):
        self.page.reload()
        self._wait_until_shown()

    def come_back(self):
        """Close the tab, and open the app's plain address in a new one."""
        self.page.close()
        self.page = self.new_tab()
        self.page.goto(str(self.client.base_url))
        self._wait_until_shown()
        return self.page

    def _wait_until_shown(self):
        self.page.locator("body[aria-busy=false]").wait_for()

    def correcting(self, name):
        """Open a field on the Correct tab, with its dots drawn."""
        self.set_up(name, learns=False)
        page = self.open(name, "correct")
        self.sees("#correct-hint", "Click a missed plant")
        return page

    def cut_patch(self, x, y):
        self.page.click("#cut")
        self.click(x, y)
        expect(self.page.locator("#patch-title")).to_be_visible()

    def click(self, x, y):
        """At a point in the scene's pixels."""
        self.page.mouse.click(*on_screen(self.page, x, y))

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)
        expect(self.page.locator(selector)).to_be_visible()

    def sees_total(self, total):
        expect(self.page.locator("#total")).to_have_text(f"{total:,}")

    def total(self):
        expect(self.page.locator("#total")).to_have_text(re.compile(r"\d"))
        return int(self.page.inner_text("#total").replace(",", ""))

    def download(self, selector):
        with self.page.expect_download() as started:
            self.page.click(selector)
        return started.value

    def archive(self):
        """The name of the zip of all files, and the text of each file in it."""
        download = self.download("#archive")
        with zipfile.ZipFile(download.path()) as zipped:
            texts = {name: zipped.read(name).decode("utf-8-sig", "replace") for name in zipped.namelist()}
        return download.suggested_filename, texts

    def wait_for_jobs(self, name):
        return wait_for_jobs(self.client, name)
