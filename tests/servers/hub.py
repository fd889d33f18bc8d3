"""A stand-in for the Hugging Face Hub and its CDN, speaking the protocol that the real clients use."""

import hashlib
import re
import time
from urllib.parse import parse_qs, quote, unquote, urlsplit

from tests.servers.loopback import Server

PAGE = 3


class Hub(Server):
    def __init__(self):
        super().__init__()
        self.revisions, self.blobs, self.gated = {}, {}, {}
        self.ignore_range, self.delay, self.served = False, 0, 0

    @property
    def environment(self):
        return {"HF_ENDPOINT": self.url, "HF_HUB_DISABLE_XET": "1", "HF_HUB_OFFLINE": "0", "HF_TOKEN": ""}

    def publish(self, repo, files, branch="main"):
        """Commit {path: bytes}, and return the commit."""
        tree = {path: hashlib.sha1(data).hexdigest() for path, data in files.items()}
        self.blobs |= {tree[path]: data for path, data in files.items()}
        commit = hashlib.sha1(repr(tree).encode()).hexdigest()
        self.revisions.setdefault(repo, {}).update({branch: (commit, tree), commit: (commit, tree)})
        return commit

    def web_url(self, name, data):
        self.blobs[blob := hashlib.sha1(data).hexdigest()] = data
        return f"{self.url}/cdn/{blob}/{name}"

    def count(self, pattern):
        return sum(method == "GET" and bool(re.search(pattern, path)) for method, path, _ in self.requests)

    def answer(self, request):
        url = urlsplit(request.path)
        if url.path.startswith("/cdn/"):
            return self._download(request, url.path.split("/")[2])
        parts = re.fullmatch(r"/(?:api/)?datasets/([^/]+/[^/]+)(?:/([\w-]+)/([^/]+)(?:/(.*))?)?", url.path)
        if not parts or parts[1] not in self.revisions:
            return request.reply(
                401 if parts else 404, {"error": "not found"}, {"X-Error-Code": "RepoNotFound"}
            )
        repo, action, revision, path = (
            parts[1],
            parts[2],
            unquote(parts[3] or "main"),
            unquote(parts[4] or ""),
        )
        if revision not in self.revisions[repo]:
            return request.reply(404, {"error": "no revision"}, {"X-Error-Code": "RevisionNotFound"})
        commit, tree = self.revisions[repo][revision]
        if action in (None, "revision"):
            return request.reply(
                200, {"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in tree]}
            )
        if action == "resolve":
            return self._resolve(request, repo, commit, tree.get(path), path)
        folders = {name.rsplit("/", depth)[0] for name in tree for depth in range(1, name.count("/") + 1)}
        entries = [{"type": "directory", "path": name, "oid": commit} for name in sorted(folders)]
        entries += [
            {"type": "file", "path": n, "size": len(self.blobs[b]), "oid": b} for n, b in sorted(tree.items())
        ]
        if action == "paths-info":
            wanted = parse_qs(request.body.decode())["paths"]
            return request.reply(200, [entry for entry in entries if entry["path"] in wanted])
        if path and path not in folders:
            return request.reply(404, {"error": "no folder"}, {"X-Error-Code": "EntryNotFound"})
        query, prefix = parse_qs(url.query), f"{path}/" if path else ""
        recursive, start = query["recursive"][0].lower() == "true", int(query.get("cursor", [0])[0])
        found = [
            e
            for e in entries
            if e["path"].startswith(prefix) and (recursive or "/" not in e["path"][len(prefix) :])
        ]
        link = f'<{self.url}{url.path}?recursive={recursive}&cursor={start + PAGE}>; rel="next"'
        return request.reply(
            200, found[start : start + PAGE], {"Link": link} if found[start + PAGE :] else {}
        )

    def _resolve(self, request, repo, commit, blob, path):
        if repo in self.gated and request.headers.get("Authorization") != f"Bearer {self.gated[repo]}":
            return request.reply(401, {"error": "gated"}, {"X-Error-Code": "GatedRepo"})
        headers = {"X-Repo-Commit": commit}
        if blob is None:
            return request.reply(404, b"", headers | {"X-Error-Code": "EntryNotFound"})
        if path.endswith((".md", ".py")):
            return request.reply(200, self.blobs[blob], headers | {"ETag": f'"{blob}"'})
        cdn = f"http://localhost:{self.server_port}/cdn/{blob}/{quote(path)}?Signature=cdn-secret"  # another host
        linked = {"Location": cdn, "X-Linked-Etag": f'"{blob}"', "X-Linked-Size": len(self.blobs[blob])}
        return request.reply(302, b"", headers | linked)

    def _download(self, request, blob):
        time.sleep(self.delay)
        fault = self.next_fault()
        if fault == 429:
            return request.reply(429, b"slow down", {"RateLimit": '"resolvers";r=0;t=1'})
        if isinstance(fault, int) or blob not in self.blobs:
            return request.reply(fault or 404, b"", {"Retry-After": 0})
        data, status, headers = memoryview(self.blobs[blob]), 200, {"ETag": f'"{blob}"'}
        if (
            asked := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
        ) and not self.ignore_range:
            start, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
            headers["Content-Range"] = f"bytes {start}-{last}/{len(data)}"
            data, status = data[start : last + 1], 206
        self.served += len(data)
        return request.reply(status, data, headers, cut=fault == "cut")
