from playwright.sync_api import expect

from tests.support.builders import document, tenant


def choose(page, name, text):
    page.get_by_label("Files", exact=True).set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    )


def test_choosing_a_file_previews_it_and_one_click_imports_it(page, site):
    site.create_cluster(document(name="importing", tenants=[tenant("ana", 100, 1024)]))
    site.sign_in(page, "admin")
    page.goto("/clusters/importing/settings/import/")

    choose(page, "storm.yaml", "ui.port: %port%")
    expect(page.get_by_role("alert")).to_contain_text("storm.yaml, line 1: this is a template")
    choose(page, "guarantees.csv", "tenant;cpu\nana;3 cores")
    expect(page.locator("#import-preview")).to_contain_text("CPU 1 core → 3 cores")

    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Imported: 1 changed.")).to_be_visible()


def test_import_works_while_an_edited_field_has_the_focus(page, site):
    site.sign_in(page, "admin")
    page.goto("/import/")
    choose(page, "storm.yaml", "supervisor.cpu.capacity: 200")
    page.get_by_label("Cluster name").press_sequentially("typed")
    expect(page.locator("#import-preview")).to_contain_text("A new sandbox, typed")

    page.get_by_role("button", name="Import", exact=True).click(delay=300)
    expect(page.get_by_text("Imported: 1 added.")).to_be_visible()
