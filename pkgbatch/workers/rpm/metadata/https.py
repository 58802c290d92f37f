"""This module downloads what only TLS vouches for. dnf and yum would follow a redirect to http."""

import base64
import importlib
import os
import shutil
import ssl
import sys
from contextlib import closing

from pkgbatch.workers.replies import WorkerError

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, Tuple

    Setting = Callable[[str], Any]

# The managers' curl reads one of these, which Python's OpenSSL may not.
_BUNDLES = ("/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/ca-certificates.crt")
_IS_OLD = sys.version_info < (3,)
_request = importlib.import_module("urllib2" if _IS_OLD else "urllib.request")  # type: Any
_parse = importlib.import_module("urlparse" if _IS_OLD else "urllib.parse")  # type: Any
_client = importlib.import_module("httplib" if _IS_OLD else "http.client")  # type: Any


class _SecureRedirects(_request.HTTPRedirectHandler):  # type: ignore[misc]
    """Follows a redirect only if it leads to another https URL."""

    def redirect_request(self, request, stream, code, message, headers, url):
        # type: (Any, Any, int, str, Any, str) -> Any
        if not url.lower().startswith("https://"):
            cause = "it redirects to %s, which is not https; give a sha256 or a fingerprint"
            raise WorkerError(cause % url, "untrusted")
        follow = _request.HTTPRedirectHandler.redirect_request
        return follow(self, request, stream, 307, message, headers, url)

    http_error_308 = _request.HTTPRedirectHandler.http_error_302  # Python 3.11 added it.


def download(url, folder, setting):
    # type: (str, str, Setting) -> str
    """Fetches a URL with the proxy and TLS options that `setting` reads from the manager."""
    path = os.path.join(folder, "download")
    bare, headers = _without_credentials(url)
    request = _request.Request(bare, headers={"User-Agent": "pkgbatch"})
    for name, value in headers.items():
        request.add_unredirected_header(name, value)
    try:
        opener = _request.build_opener(
            _proxy(setting), _request.HTTPSHandler(context=_tls(setting)), _SecureRedirects()
        )
        with closing(opener.open(request, timeout=setting("timeout") or None)) as source:
            with open(path, "wb") as copy:
                shutil.copyfileobj(source, copy)
            announced = source.info().get("Content-Length")
        if announced and int(announced) != os.path.getsize(path):
            raise WorkerError("the server sent only a partial file", "download")
    except WorkerError as error:
        raise WorkerError("cannot download %s: %s" % (url, error), error.reason)
    except (EnvironmentError, ValueError, _client.HTTPException) as error:
        raise WorkerError("cannot download %s: %s" % (url, error), "download")
    return path


def _without_credentials(url):
    # type: (str) -> Tuple[str, Dict[str, str]]
    parts = _parse.urlsplit(url)
    credentials, _, host = parts.netloc.rpartition("@")
    if not credentials:
        return url, {}
    pair = _parse.unquote(credentials if ":" in credentials else credentials + ":")
    header = "Basic " + base64.b64encode(pair.encode("utf-8")).decode("ascii")
    return parts._replace(netloc=host).geturl(), {"Authorization": header}


def _tls(setting):
    # type: (Setting) -> ssl.SSLContext
    for name in ("sslcacert", "sslclientcert", "sslclientkey"):
        if setting(name) and not os.access(setting(name), os.R_OK):  # OpenSSL would not say which.
            raise WorkerError("the %s %s cannot be read" % (name, setting(name)), "download")
    context = ssl.create_default_context(cafile=setting("sslcacert") or None)
    if not setting("sslcacert"):
        for bundle in filter(os.path.exists, _BUNDLES):
            context.load_verify_locations(bundle)
    # Python 3.13 refuses certificates that the managers accept.
    context.verify_flags &= ~getattr(ssl, "VERIFY_X509_STRICT", 0)
    if not setting("sslverify"):
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if setting("sslclientcert"):
        context.load_cert_chain(setting("sslclientcert"), setting("sslclientkey") or None)
    return context


def _proxy(setting):
    # type: (Setting) -> Any
    """Returns urllib's handler for the manager's proxy settings."""
    if not setting("proxy"):
        return _request.ProxyHandler()  # The environment decides, as it does for the manager.
    if setting("proxy") == "_none_":
        return _request.ProxyHandler({})
    scheme, _, address = setting("proxy").rpartition("://")
    if scheme not in ("", "http"):
        message = "through a %s proxy, it needs a sha256 or a fingerprint" % scheme
        raise WorkerError(message, "download")
    if setting("proxy_username"):
        names = (setting("proxy_username"), setting("proxy_password") or "")
        address = "%s@%s" % (":".join(_request.quote(name, "") for name in names), address)
    return _request.ProxyHandler({"https": "http://" + address})
