import pytest
from django import forms
from django.urls import reverse


class Operator:
    """Someone signed in to the admin, who changes a few fields of a form and leaves the others as shown."""

    def __init__(self, client):
        self.client = client

    def url(self, model, view, *args):
        return reverse(f"admin:cluster_{model._meta.model_name}_{view}", args=args)

    def open(self, model, name=None):
        url = self.url(model, "change", model.objects.get(name=name).pk) if name else self.url(model, "add")
        return self.open_url(url)

    def open_url(self, url):
        form = self.client.get(url).context["adminform"].form
        shown = {field.name: field.value() for field in form if field.value() is not None}
        checkboxes = {field.name for field in form if isinstance(field.field.widget, forms.CheckboxInput)}
        return url, {name: value for name, value in shown.items() if value or name not in checkboxes}

    def submit(self, opened, /, **changes):
        """The form's errors, by field."""
        url, shown = opened
        response = self.client.post(url, {name: str(value) for name, value in (shown | changes).items()})
        return {} if response.status_code == 302 else response.context["adminform"].form.errors

    def add(self, model, /, **fields):
        return self.submit(self.open(model), **fields)

    def edit(self, model, name, /, **fields):
        return self.submit(self.open(model, name), **fields)

    def delete(self, model, name):
        """The text of the page that follows."""
        url = self.url(model, "delete", model.objects.get(name=name).pk)
        return self.client.post(url, {"post": "yes"}, follow=True).text

    def act(self, model, action, *names):
        chosen = list(model.objects.filter(name__in=names).values_list("pk", flat=True))
        data = {"action": action, "_selected_action": chosen, "post": "yes"}
        return self.client.post(self.url(model, "changelist"), data, follow=True).text


@pytest.fixture
def operator(lab, admin_client):
    return Operator(admin_client)
