from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('clusters', '0010_unread_topologies'),
    ]

    operations = [
        migrations.AddField(
            model_name='cluster',
            name='followed_revision',
            field=models.BigIntegerField(default=0),
        ),
    ]
