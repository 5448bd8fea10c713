from django.db import models


class Order(models.Model):
    email = models.EmailField()
    cents = models.PositiveIntegerField()
    status = models.CharField(max_length=20, default="placed")
    invoice = models.TextField(default="")
    emails_sent = models.PositiveIntegerField(default=0)
