import cluster.models.ledger
import cluster.models.stored
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Ledger',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('index', models.BigIntegerField(default=1)),
                ('tables', models.JSONField(default=dict, help_text="The index of each table's last change, deletes included.")),
                ('room_index', models.BigIntegerField(default=0, help_text='The last write that may have let a blocked job fit.')),
                ('drain_index', models.BigIntegerField(default=0, help_text='The index that draining nodes were last looked at.')),
                ('horizon', models.BigIntegerField(default=0, help_text='Tombstones up to this index are gone.')),
                ('epoch', models.TextField(default=cluster.models.ledger.new_epoch, help_text='Changes where indexes may repeat, as after a restore.')),
                ('config_document', models.TextField(default='{}')),
                ('wait_for_reports', models.BooleanField(default=False)),
                ('mirror_of', models.TextField(default='', help_text='The Nomad address that this cluster mirrors, if any.')),
            ],
            options={
                'verbose_name': 'scheduler configuration',
                'verbose_name_plural': 'scheduler configuration',
            },
        ),
        migrations.CreateModel(
            name='Mirror',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('document', models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name='Namespace',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(editable=False)),
                ('document', models.TextField(editable=False)),
                ('name', cluster.models.stored.KeyField(unique=True)),
            ],
            options={
                'abstract': False,
            },
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.CreateModel(
            name='NodePool',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(editable=False)),
                ('document', models.TextField(editable=False)),
                ('name', cluster.models.stored.KeyField(unique=True)),
            ],
            options={
                'abstract': False,
            },
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.CreateModel(
            name='Quota',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(editable=False)),
                ('document', models.TextField(editable=False)),
                ('name', cluster.models.stored.KeyField(unique=True)),
            ],
            options={
                'abstract': False,
            },
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.CreateModel(
            name='Tombstone',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(db_index=True)),
                ('allocation_id', models.TextField()),
                ('node_id', models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name='Allocation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(editable=False)),
                ('document', models.TextField(editable=False)),
                ('uuid', cluster.models.stored.KeyField(unique=True, verbose_name='ID')),
                ('name', cluster.models.stored.KeyField()),
                ('namespace', cluster.models.stored.KeyField()),
                ('job_id', cluster.models.stored.KeyField(verbose_name='job')),
                ('job_version', models.BigIntegerField()),
                ('task_group', cluster.models.stored.KeyField(verbose_name='group')),
                ('node_id', cluster.models.stored.KeyField(verbose_name='node')),
                ('eval_id', cluster.models.stored.KeyField(verbose_name='evaluation')),
                ('deployment_id', cluster.models.stored.KeyField(verbose_name='deployment')),
                ('desired_status', cluster.models.stored.KeyField()),
                ('client_status', cluster.models.stored.KeyField()),
                ('modify_time', models.BigIntegerField()),
                ('superseded', models.BooleanField(help_text='Ended and replaced, so no evaluation needs to read it.')),
                ('holding', models.TextField(help_text='What snapshots read in place of the document. Empty once it has ended.')),
            ],
            options={
                'indexes': [models.Index(fields=['namespace', 'job_id', 'task_group', 'job_version', 'desired_status', 'client_status'], name='allocation_of_job'), models.Index(fields=['node_id'], name='allocation_on_node'), models.Index(fields=['stamp'], name='allocation_stamp')],
            },
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.CreateModel(
            name='Deployment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(editable=False)),
                ('document', models.TextField(editable=False)),
                ('uuid', cluster.models.stored.KeyField(unique=True, verbose_name='ID')),
                ('namespace', cluster.models.stored.KeyField()),
                ('job_id', cluster.models.stored.KeyField(verbose_name='job')),
                ('job_version', models.BigIntegerField()),
                ('status', cluster.models.stored.KeyField()),
                ('create_index', models.BigIntegerField()),
                ('modify_time', models.BigIntegerField()),
                ('deadline', models.BigIntegerField(help_text='The progress deadline of a running one.', null=True)),
                ('stirred', models.BooleanField(db_default=False, help_text='Health changed, and no pass has looked since.')),
            ],
            options={
                'indexes': [models.Index(fields=['namespace', 'job_id', 'job_version'], name='deployment_of_job'), models.Index(condition=models.Q(('deadline__isnull', False)), fields=['deadline'], name='deployment_deadline'), models.Index(condition=models.Q(('stirred', True)), fields=['stirred'], name='deployment_stirred')],
            },
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.CreateModel(
            name='Evaluation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(editable=False)),
                ('document', models.TextField(editable=False)),
                ('uuid', cluster.models.stored.KeyField(unique=True, verbose_name='ID')),
                ('namespace', cluster.models.stored.KeyField()),
                ('job_id', cluster.models.stored.KeyField(verbose_name='job')),
                ('status', cluster.models.stored.KeyField()),
                ('triggered_by', cluster.models.stored.KeyField()),
                ('priority', models.IntegerField()),
                ('on_every_node', models.BooleanField()),
                ('has_failures', models.BooleanField()),
                ('create_index', models.BigIntegerField()),
                ('modify_time', models.BigIntegerField()),
                ('waiting_since', models.BigIntegerField()),
                ('wait_until', models.BigIntegerField()),
                ('demand', models.TextField(db_default='', help_text='What a blocked one needs, for the quick test before a retry.')),
                ('tried_index', models.BigIntegerField(db_default=0, help_text='The index that its last try started from.')),
                ('tried_at', models.BigIntegerField(db_default=0)),
                ('retries', models.IntegerField(db_default=0)),
                ('attempts', models.IntegerField(db_default=0, help_text='Runs that began and never committed.')),
            ],
            options={
                'indexes': [models.Index(fields=['namespace', 'job_id', 'status'], name='evaluation_of_job'), models.Index(fields=['status', 'wait_until'], name='evaluation_queue'), models.Index(fields=['status', 'has_failures', 'create_index'], name='evaluation_result'), models.Index(fields=['create_index'], name='evaluation_order')],
                'constraints': [models.UniqueConstraint(condition=models.Q(('status', 'blocked'), models.Q(('demand', ''), _negated=True)), fields=('namespace', 'job_id'), name='one_blocked_evaluation_per_job')],
            },
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(editable=False)),
                ('document', models.TextField(editable=False)),
                ('namespace', cluster.models.stored.KeyField()),
                ('job_id', cluster.models.stored.KeyField(verbose_name='ID')),
                ('parent_id', cluster.models.stored.KeyField()),
                ('version', models.BigIntegerField()),
                ('type', cluster.models.stored.KeyField()),
                ('priority', models.IntegerField()),
                ('node_pool', cluster.models.stored.KeyField(verbose_name='pool')),
                ('launch_at', models.BigIntegerField(help_text="A periodic job's next launch.", null=True)),
                ('status', cluster.models.stored.KeyField(db_default='pending', help_text="Nomad's: pending, running or dead.")),
                ('state', cluster.models.stored.KeyField(db_default='pending', help_text='Ours: stopped, failed, blocked, pending or placed.')),
                ('cause', cluster.models.stored.KeyField(db_default='', help_text='Why it is blocked, in a few words.')),
                ('missing', models.IntegerField(db_default=0)),
                ('waiting_since', models.BigIntegerField(db_default=0)),
                ('outcome_document', models.TextField(db_default='{}')),
                ('listing_document', models.TextField(db_default='')),
                ('placement_document', models.TextField(db_default='')),
            ],
            options={
                'indexes': [models.Index(fields=['state'], name='job_state'), models.Index(fields=['type'], name='job_type'), models.Index(fields=['namespace', 'parent_id', 'status'], name='job_children'), models.Index(condition=models.Q(('launch_at__isnull', False)), fields=['launch_at'], name='job_launch')],
                'constraints': [models.UniqueConstraint(fields=('namespace', 'job_id'), name='job_identity')],
            },
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.CreateModel(
            name='JobVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(editable=False)),
                ('document', models.TextField(editable=False)),
                ('namespace', cluster.models.stored.KeyField()),
                ('job_id', cluster.models.stored.KeyField(verbose_name='job')),
                ('version', models.BigIntegerField()),
                ('submission', models.TextField(db_default='', help_text='The source text and variables, if the client sent them.')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('namespace', 'job_id', 'version'), name='version_identity')],
            },
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.CreateModel(
            name='Node',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.BigIntegerField(editable=False)),
                ('document', models.TextField(editable=False)),
                ('uuid', cluster.models.stored.KeyField(unique=True, verbose_name='ID')),
                ('name', cluster.models.stored.KeyField(db_index=True)),
                ('datacenter', cluster.models.stored.KeyField()),
                ('node_pool', cluster.models.stored.KeyField(verbose_name='pool')),
                ('node_class', cluster.models.stored.KeyField(verbose_name='class')),
                ('state', cluster.models.stored.KeyField()),
                ('draining', models.BooleanField()),
                ('drain_deadline', models.BigIntegerField()),
                ('removed', models.BooleanField()),
            ],
            options={
                'indexes': [models.Index(fields=['stamp'], name='node_stamp'), models.Index(condition=models.Q(('draining', True)), fields=['drain_deadline'], name='node_draining')],
            },
            bases=(models.Model, cluster.models.stored.Holds),
        ),
        migrations.CreateModel(
            name='Record',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('time', models.BigIntegerField()),
                ('summary', models.TextField()),
                ('cause', models.TextField()),
                ('signature', models.TextField(help_text='Equal for runs with the same reasons and missing counts.')),
                ('data', models.BinaryField()),
                ('evaluation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='records', to='cluster.evaluation', to_field='uuid')),
            ],
        ),
    ]
