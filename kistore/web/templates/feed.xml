<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<title>Benchmark changes and records</title>
<id>{{ identity }}</id>
<link rel="self" href="{{ base }}feed.xml"/>
<author><name>kistore</name></author>
<updated>{{ (times.values() | max).isoformat() if times else "1970-01-01T00:00:00Z" }}</updated>
{% for chart, run in failures %}
<entry>
<title>Regression: {{ chart.view.title }} fails since {{ run.revision | string | abbreviated }}</title>
<id>urn:kistore:{{ chart.address }}{{ run.revision | string | urlencode }}/failed</id>
<link href="{{ base }}{{ chart.address }}"/>
<updated>{{ times[run.observed].isoformat() }}</updated>
<summary>{{ chart.project }} on {{ chart.view.hardware }}: {{ changes.standing(chart.view) }}</summary>
</entry>
{% endfor %}
{% for change in steps %}
{% set chart, step = change.chart, change.step %}
<entry>
<title>{{ "Regression" if change.is_worse else "Improvement" }}: {{ chart.view.title }} {{ changes.movement(step) }} since {{ step.revision | abbreviated }}{{ " (too recent to be sure)" if change.is_recent }}</title>
<id>urn:kistore:{{ chart.address }}{{ step.revision | urlencode }}</id>
<link href="{{ base }}{{ chart.address }}"/>
<updated>{{ times[change.step.observed_at].isoformat() }}</updated>
<summary>{{ chart.project }} on {{ chart.view.hardware }}: {{ changes.levels(step, chart.view.unit) }}, between {{ step.previous }} and {{ step.revision }}</summary>
</entry>
{% endfor %}
{% for run in runs %}
<entry>
<title>{{ run.title }}</title>
<id>urn:{{ run.digest }}</id>
<link href="{{ base }}runs/{{ run.digest | hex }}/"/>
<updated>{{ times[run.observed_at].isoformat() }}</updated>
<summary>{% if run.value is not none %}{{ amounts.quantity(run.value, run.unit) }} on {% endif %}{{ run.hardware }}; {{ amounts.place(run.rank, run.group_size, run.excluded) }}; {{ run.evidence }}{% for flag in run.flags %}; {{ FLAGS[flag][1] }}{% endfor %}</summary>
</entry>
{% endfor %}
</feed>
