"""Django's settings. All that can be configured comes from the environment."""

import os
import ssl
from pathlib import Path

from django.utils.functional import lazy

from dashboard.config import environment
from dashboard.config.data_folder import secret_key, shared_secret_key
from dashboard.config.sign_on import read_sign_on

DATA_DIR = Path(os.environ.get("PLACEWISE_DATA_DIR") or ".data/cluster").expanduser().resolve()
BIND = os.environ.get("PLACEWISE_BIND", "").strip("[]") or "127.0.0.1"
REDIS_URL = environment.redis_url()
RETENTION_DAYS = environment.number("PLACEWISE_RETENTION_DAYS", 7)  # 0 keeps everything
HISTORY_DAYS = environment.number("PLACEWISE_HISTORY_DAYS", 7)  # 0 keeps none
FROZEN_SECONDS = environment.number("PLACEWISE_FROZEN_SECONDS", 30)  # 0 waits for ever
PUBLIC_URL = environment.public_url()  # set behind a proxy
REGIONS = environment.regions()
KEEP_TASK_MESSAGES = environment.flag("PLACEWISE_KEEP_TASK_MESSAGES")  # of a mirror or a snapshot
HEALTH_PATH = "/v1/agent/health"

_POSTGRES = environment.postgres()
_SQLITE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": DATA_DIR / "placewise.sqlite3",
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        # SQLite's own checkpoints run outside its write lock: see `scheduler.store.maintenance.checkpoint`.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA wal_autocheckpoint=0",
    },
}
DATABASES = {"default": {**(_POSTGRES or _SQLITE), "CONN_MAX_AGE": None}}

_OTHER_HOSTS = environment.allowed_hosts(PUBLIC_URL)
SIGN_ON = read_sign_on(PUBLIC_URL)
SIGN_ON_TOKEN_DAYS = environment.number("PLACEWISE_OIDC_TOKEN_DAYS", 30)  # 0 for ever
NOMAD_TOKENS = environment.flag("PLACEWISE_NOMAD_TOKENS")
_IS_EXPOSED = not environment.is_loopback(BIND)
SIGN_IN = bool(_OTHER_HOSTS) or _IS_EXPOSED or NOMAD_TOKENS
# A server that is only told to listen everywhere can't know its names. With sign-in, a forged one gains nothing.
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", BIND, *(_OTHER_HOSTS or (["*"] if _IS_EXPOSED else []))]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
CSRF_FAILURE_VIEW = "dashboard.server.errors.stale_form"
# Cookies ignore ports, so Django's usual names would clash with those of other projects on this host.
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "placewise_session", "placewise_csrf"
if PUBLIC_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = PUBLIC_URL.removeprefix("https://")
    SECURE_REDIRECT_EXEMPT = [f"^{HEALTH_PATH[1:]}$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

SECRET_KEY = os.environ.get("PLACEWISE_SECRET_KEY") or (
    lazy(shared_secret_key, str)() if _POSTGRES else lazy(secret_key, str)(DATA_DIR)
)
AUTHENTICATION_BACKENDS = ["dashboard.access.backend.RoleBackend"]
if SIGN_ON:
    AUTHENTICATION_BACKENDS.append("dashboard.access.oidc.SignOnBackend")
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.ScryptPasswordHasher"]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "/"

DEBUG = False
ROOT_URLCONF = "dashboard.urls"
APPEND_SLASH = False
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 2**20

INSTALLED_APPS = [
    "dashboard",
    "cluster",
    "scheduler.alerts",
    "scheduler.store.studies",
    "dashboard.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "drf_spectacular_sidecar",  # for its copy of Swagger UI
]

MIDDLEWARE = [
    "dashboard.access.middleware.SameOriginMiddleware",
    "dashboard.server.nulls.NullMiddleware",
    "dashboard.server.paths.PathMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    *(["dashboard.access.nomad_cookie.NomadCookieMiddleware"] if NOMAD_TOKENS else []),
    "dashboard.access.middleware.SignInMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

_PACKAGE = Path(__file__).resolve().parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # The wheel carries the checkout's templates/ inside this package.
        "DIRS": [] if (_PACKAGE / "templates").exists() else [_PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # so there is no collectstatic step

REST_FRAMEWORK: dict[str, object] = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "dashboard.access.api.TokenAuthentication",
        "dashboard.access.api.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["dashboard.access.api.HasRole"],
    "DEFAULT_PARSER_CLASSES": [],
    "URL_FORMAT_OVERRIDE": None,
}

CELERY_BROKER_URL = REDIS_URL or "memory://embedded"
CELERY_BROKER_TRANSPORT = None if REDIS_URL else "scheduler.worker.broker:Transport"
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2} if REDIS_URL else {}
if REDIS_URL.startswith("rediss:"):
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # kombu would accept any certificate
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_DEFAULT_QUEUE = "placewise"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 0  # no limit: with one, the in-memory worker pauses for seconds when it is reached

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{name: {"level": environment.log_level()} for name in ("cluster", "scheduler", "dashboard")},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
    },
}
