from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('scheduling', '0002_leases'),
    ]

    operations = [
        migrations.AddField(
            model_name='round',
            name='first_at',
            field=models.DateTimeField(null=True),
        ),
    ]
