from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_tree_of_tenants"),
        ("clusters", "0009_repacks"),
    ]

    operations = [
        migrations.AddField(model_name="account", name="limited", field=models.BooleanField(default=False)),
        migrations.AddField(
            model_name="account",
            name="limited_to",
            field=models.ManyToManyField(blank=True, related_name="limited_%(class)ss", to="clusters.cluster"),
        ),
        migrations.AddField(model_name="token", name="limited", field=models.BooleanField(default=False)),
        migrations.AddField(
            model_name="token",
            name="limited_to",
            field=models.ManyToManyField(blank=True, related_name="limited_%(class)ss", to="clusters.cluster"),
        ),
    ]
