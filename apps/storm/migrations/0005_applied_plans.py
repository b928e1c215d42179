from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("storm", "0004_credentials")]

    operations = [
        migrations.AddField(
            model_name="exchange",
            name="applied",
            field=models.CharField(blank=True, default="", max_length=64),
        ),
    ]
