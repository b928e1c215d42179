import django.core.validators
import django.db.models.deletion
from decimal import Decimal
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('clusters', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Watch',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('due_at', models.DateTimeField()),
                ('retry_at', models.DateTimeField()),
                ('webhook_fault', models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='Alert',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('cluster_name', models.CharField(blank=True, max_length=64)),
                ('kind', models.CharField(choices=[('rounds_stopped', 'Rounds Stopped'), ('stale_data', 'Stale Data'), ('fallback', 'Nimbus is scheduling'), ('guarantee_unmet', 'Guarantee Unmet'), ('topology_pending', 'Topology Pending')], max_length=32)),
                ('subject', models.CharField(blank=True, max_length=255)),
                ('summary', models.TextField()),
                ('since', models.DateTimeField()),
                ('started_at', models.DateTimeField(null=True)),
                ('ended_at', models.DateTimeField(db_index=True, null=True)),
                ('start_sent', models.BooleanField(default=False)),
                ('end_sent', models.BooleanField(default=False)),
                ('cluster', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='alerts', to='clusters.cluster')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Price',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('effective_from', models.DateTimeField()),
                ('currency', models.CharField(max_length=3, validators=[django.core.validators.RegexValidator('^[A-Za-z]{3}$', 'Write three letters, such as EUR.')])),
                ('core_hour', models.DecimalField(blank=True, decimal_places=6, default=Decimal('0'), help_text='For use of any class that has no rate of its own.', max_digits=15, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('gib_hour', models.DecimalField(blank=True, decimal_places=6, default=Decimal('0'), help_text='For use of any class that has no rate of its own.', max_digits=15, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('borrowed_core_hour', models.DecimalField(blank=True, decimal_places=6, help_text='For use above the guarantee.', max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('borrowed_gib_hour', models.DecimalField(blank=True, decimal_places=6, help_text='For use above the guarantee.', max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('revocable_core_hour', models.DecimalField(blank=True, decimal_places=6, help_text='For best-effort work.', max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('revocable_gib_hour', models.DecimalField(blank=True, decimal_places=6, help_text='For best-effort work.', max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('isolated_core_hour', models.DecimalField(blank=True, decimal_places=6, help_text='For use in an isolated pool.', max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('isolated_gib_hour', models.DecimalField(blank=True, decimal_places=6, help_text='For use in an isolated pool.', max_digits=15, null=True, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('isolated_node_hour', models.DecimalField(blank=True, decimal_places=6, default=Decimal('0'), help_text='For each supervisor that an isolated pool holds.', max_digits=15, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('guarantee_core_hour', models.DecimalField(blank=True, decimal_places=6, default=Decimal('0'), help_text='For the guarantee, used or not.', max_digits=15, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('guarantee_gib_hour', models.DecimalField(blank=True, decimal_places=6, default=Decimal('0'), help_text='For the guarantee, used or not.', max_digits=15, validators=[django.core.validators.MinValueValidator(Decimal('0'))])),
                ('author', models.CharField(max_length=300)),
                ('cluster', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='prices', to='clusters.cluster')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('cluster', 'effective_from'), name='one_price_per_moment')],
            },
        ),
    ]
