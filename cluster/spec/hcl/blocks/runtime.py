"""Blocks that say how a task is prepared and run."""

from cluster.spec.base import SECOND
from cluster.spec.hcl.shapes import (
    DURATION,
    FLAG,
    FREE_FORM,
    INTEGER,
    TEXT,
    TEXT_ENTRIES,
    TEXTS,
    Entries,
    Shape,
    mandatory,
    many,
    nullable,
    one,
)
from cluster.spec.hcl.values import to_string

_TEXT, _FLAG, _INTEGER = nullable(TEXT), nullable(FLAG), nullable(INTEGER)

LOGS = one(
    Shape(
        {"max_files": _INTEGER, "max_file_size": _INTEGER.under("MaxFileSizeMB"), "enabled": _FLAG, "disabled": _FLAG}
    ),
    "LogConfig",
)

ARTIFACT = Shape(
    {
        "source": _TEXT.under("GetterSource"),
        "options": Entries(to_string, "GetterOptions"),
        "headers": Entries(to_string, "GetterHeaders"),
        "mode": _TEXT.under("GetterMode"),
        "insecure": _FLAG.under("GetterInsecure"),
        "destination": _TEXT.under("RelativeDest"),
        "chown": FLAG,
    }
)

_CHANGE_SCRIPT = Shape(
    {"command": _TEXT, "args": TEXTS, "timeout": DURATION, "fail_on_error": _FLAG, "run_on_first_render": _FLAG},
    defaults={"Timeout": 5 * SECOND},
)
TEMPLATE = Shape(
    {
        "source": _TEXT.under("SourcePath"),
        "destination": _TEXT.under("DestPath"),
        "data": _TEXT.under("EmbeddedTmpl"),
        "change_mode": _TEXT,
        "change_script": one(_CHANGE_SCRIPT),
        "change_signal": _TEXT,
        "once": _FLAG,
        "splay": DURATION,
        "perms": _TEXT,
        "uid": _INTEGER,
        "gid": _INTEGER,
        "left_delimiter": _TEXT.under("LeftDelim"),
        "right_delimiter": _TEXT.under("RightDelim"),
        "env": _FLAG.under("Envvars"),
        "vault_grace": DURATION,
        "wait": one(Shape({"min": DURATION, "max": DURATION})),
        "error_on_missing_key": _FLAG.under("ErrMissingKey"),
    },
    defaults={"ChangeMode": "restart", "Perms": "0644", "Splay": 5 * SECOND},
)

VAULT = Shape(
    {
        "policies": TEXTS,
        "role": TEXT,
        "namespace": _TEXT,
        "cluster": TEXT,
        "env": _FLAG,
        "disable_file": _FLAG,
        "change_mode": _TEXT,
        "change_signal": _TEXT,
        "allow_token_expiration": _FLAG,
    },
    defaults={"Env": True, "ChangeMode": "restart"},
)

CONSUL = Shape({"namespace": TEXT, "cluster": TEXT, "partition": TEXT})

SECRETS = many(
    Shape({"provider": TEXT, "path": TEXT, "config": FREE_FORM, "env": TEXT_ENTRIES}, label="Name"), "Secrets"
)

IDENTITY = Shape(
    {
        "name": TEXT,
        "aud": TEXTS.under("Audience"),
        "change_mode": TEXT,
        "change_signal": TEXT,
        "env": FLAG,
        "file": FLAG,
        "filepath": TEXT,
        "service_name": TEXT,
        "ttl": DURATION.under("TTL"),
    }
)

VOLUME_MOUNTS = many(
    Shape(
        {
            "volume": _TEXT,
            "destination": _TEXT,
            "read_only": _FLAG,
            "propagation_mode": _TEXT,
            "selinux_label": _TEXT.under("SELinuxLabel"),
        }
    ),
    "VolumeMounts",
)

CSI_PLUGIN = Shape(
    {"id": TEXT, "type": TEXT, "mount_dir": TEXT, "stage_publish_base_dir": TEXT, "health_timeout": DURATION}
)

RESTART = one(
    Shape({"interval": DURATION, "attempts": _INTEGER, "delay": DURATION, "mode": _TEXT, "render_templates": _FLAG}),
    "RestartPolicy",
)

ACTION = Shape({"command": mandatory(TEXT), "args": TEXTS}, label="Name")

SCHEDULE = Shape({"cron": one(Shape({"start": TEXT, "end": TEXT, "timezone": TEXT}))})
