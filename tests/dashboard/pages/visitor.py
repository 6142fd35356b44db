"""Reads pages as a person does: their text, and their links."""

import csv
import re
from html import unescape
from html.parser import HTMLParser
from io import StringIO
from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit

from django.test import Client


def times_in(url):
    return parse_qs(urlsplit(url).query).get("at", [])


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.html = response, response.content.decode()
        self.url = response.wsgi_request.get_full_path()
        self.elements, self.links, self._words, self._link = [], [], [], None
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.elements.append((tag, attributes))
        if url := attributes.get("data-source") or (tag == "a" and attributes.get("href")):
            self._link = [urldefrag(urljoin(self.url, url)).url, ""]
            self.links.append(self._link)

    def handle_endtag(self, tag):
        self._link = None if tag == "a" else self._link
        self._words.append("" if tag in ("a", "strong", "time", "code") else " ")

    def handle_data(self, data):
        self._words.append(data)
        if self._link:
            self._link[1] += data

    def link(self, text):
        return next(url for url, label in self.links if text in label)

    def value(self, attribute, **match):
        """Of the first element that has these attributes."""
        found = (one for _, one in self.elements if attribute in one and match.items() <= one.items())
        return next(found)[attribute]

    @property
    def typed(self):
        """What a browser would send for the page's text areas, ticked boxes and hidden fields."""
        areas = re.findall(r'<textarea [^>]*?name="([^"]+)"[^>]*>\n?(.*?)</textarea>', self.html, re.DOTALL)
        ticked = {one["name"]: one["value"] for _, one in self.elements if "checked" in one}
        return self.hidden | ticked | {name: unescape(text).replace("\n", "\r\n") for name, text in areas}

    @property
    def hidden(self):
        """The hidden fields that a browser would send with the page's form."""
        return {one["name"]: one["value"] for _, one in self.elements if one.get("type") == "hidden"}


class Visitor:
    def __init__(self):
        self.client = Client()

    def open(self, url, status=200):
        return self._read(self.client.get(url), status)

    def download(self, url):
        """The rows of the CSV file that this page offers."""
        response = self.client.get(self.open(url).link("Download CSV"))
        assert response["Content-Disposition"].startswith("attachment")
        return list(csv.DictReader(StringIO(response.content.decode("utf-8-sig"), newline="")))

    def post(self, url, data=None, status=200):
        return self._read(self.client.post(url, data, follow=True), status)

    def follow(self, url, *texts):
        page = self.open(url)
        for text in texts:
            page = self.open(page.link(text))
        return page

    def review(self, job_url, words):
        """The page of the job's remedy that has these words."""
        urls = [url for url, label in self.open(job_url).links if label == "Review"]
        return next(page for page in map(self.open, urls) if words in page.text)

    def crawl(self, start="/", kind_of=str):
        """Every page that links lead to at the start's moment, with each parameter once for each kind of path."""
        queue, seen = [start], set()
        while queue:
            page = self.open(queue.pop())
            yield page
            for url in (url for url, _ in page.links if times_in(url) == times_in(start)):
                path, _, query = url.partition("?")
                shapes = {(kind_of(path), part.partition("=")[0]) for part in query.split("&")}
                if not shapes <= seen and not path.startswith(("/admin", "/api", "/login")) and "format=" not in query:
                    seen |= shapes
                    queue.append(url)

    def _read(self, response, status):
        assert response.status_code == status, response.wsgi_request.get_full_path()
        return Page(response)
