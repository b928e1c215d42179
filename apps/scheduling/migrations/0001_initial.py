import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('clusters', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Heartbeat',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Brake',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('chosen_share', models.FloatField(null=True)),
                ('tripped_at', models.DateTimeField(null=True)),
                ('cause', models.TextField(blank=True)),
                ('restarts', models.JSONField(default=dict)),
                ('approved_revision', models.BigIntegerField(default=0)),
                ('cluster', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='brake', to='clusters.cluster')),
            ],
        ),
        migrations.CreateModel(
            name='Round',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField()),
                ('repeats', models.PositiveIntegerField(default=1)),
                ('revision', models.BigIntegerField()),
                ('trigger', models.CharField(max_length=400)),
                ('seconds', models.FloatField()),
                ('restarted_workers', models.PositiveIntegerField(default=0)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='rounds', to='clusters.cluster')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('started', 'Started'), ('repaired', 'Repaired'), ('moved', 'Moved'), ('evicted', 'Evicted'), ('revoked', 'Revoked'), ('waiting', 'Waiting')], max_length=16)),
                ('topology', models.CharField(db_index=True, max_length=255)),
                ('topology_name', models.CharField(max_length=255)),
                ('tenant', models.CharField(max_length=255)),
                ('for_topology', models.CharField(blank=True, max_length=255)),
                ('entitlement', models.CharField(blank=True, max_length=100)),
                ('code', models.CharField(blank=True, max_length=64)),
                ('reason', models.TextField(blank=True)),
                ('new_workers', models.PositiveIntegerField(default=0)),
                ('stopped_workers', models.PositiveIntegerField(default=0)),
                ('round', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='events', to='scheduling.round')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
    ]
