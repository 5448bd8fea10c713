from django import forms
from django.db import transaction
from django.http import JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST

from orders.models import Order
from workyard.django import start_on_commit

OrderForm = forms.modelform_factory(Order, fields=["email", "cents"])


@require_POST
def place_order(request):
    form = OrderForm(request.POST)
    if not form.is_valid():
        return JsonResponse(form.errors, status=400)
    with transaction.atomic():
        order = form.save()
        key = start_on_commit("fulfil", {"order_id": order.id, "cents": order.cents})
    return JsonResponse({"order": order.id, "job_key": key}, status=201)


urlpatterns = [path("orders", place_order)]
