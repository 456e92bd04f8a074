<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<title>New benchmark records</title>
<id>{{ identity }}</id>
<link rel="self" href="{{ base }}feed.xml"/>
<author><name>kistore</name></author>
<updated>{{ times[0] if times else "1970-01-01T00:00:00Z" }}</updated>
{% for run in runs %}
<entry>
<title>{{ run.title }}</title>
<id>urn:{{ run.digest }}</id>
<link href="{{ base }}runs/{{ run.digest | hex }}/"/>
<updated>{{ times[loop.index0] }}</updated>
<summary>{% if run.value is not none %}{{ amounts.quantity(run.value, run.unit) }} on {% endif %}{{ run.hardware }}; {{ amounts.place(run.rank, run.group_size, run.excluded) }}; {{ run.evidence }}</summary>
</entry>
{% endfor %}
</feed>
